import java.util.Collection;
import java.util.concurrent.Future;

/**
 * Three of coexec's departures change what happens afterwards, so a comparison could not go on past them.
 * Each has a cure that a Java program can apply by hand. These apply it at a quiet point, and count it.
 */
final class Remedies {
  private Remedies() {}

  static void apply(WatchedPool pool, Collection<Job> jobs, Notes notes) {
    for (Job job : jobs) {
      if (!job.accepted || job.future == null) continue;
      boolean queued = pool.getQueue().contains(job.entry);

      boolean stranded = !queued && !job.held && !job.hasStarted() && job.future.cancel(false);
      if (stranded) notes.count("java.stranded");
      if (!job.isCancelled()) continue;

      // A completion service delivers when its wrapper is done, and so does the one inside invokeAny.
      boolean undelivered = ((Future<?>) job.entry).cancel(false);
      if (undelivered && !stranded && job.verb.equals("serve")) notes.count("java.undelivered");

      // lockFreeLinked keeps cancelled tasks in their places, as Java does.
      if (queued && !pool.queueKind.equals("linked") && pool.remove(job.entry)) notes.count("java.removed");
    }
  }
}
