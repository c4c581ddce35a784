import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLongArray;

/** The counterpart of scenarios/tally.hpp: the task body, and a sum with a cache line for each thread. */
final class Tally {
  /** A counter is the middle element of an array, whose rest is padding. */
  private static final int MIDDLE = 16;

  private static final List<AtomicLongArray> COUNTERS = new CopyOnWriteArrayList<>();
  private static final ThreadLocal<AtomicLongArray> OWN = ThreadLocal.withInitial(Tally::newCounter);

  private final long start = grandTotal();

  record Work(long number, long steps) implements Runnable {
    static Work numbered(long number, Serve.Shape shape) {
      boolean isLong = shape.uneven() && number > shape.size() - shape.size() / 16;
      return new Work(number, isLong ? 100 * shape.steps() : shape.steps());
    }

    @Override
    public void run() {
      long state = number;
      for (long left = steps; left > 0; --left) {
        state ^= state << 13;
        state ^= state >>> 7;
        state ^= state << 17;
      }
      add(state == 0 ? 0 : number);
    }
  }

  static void require(boolean holds, String complaint) {
    if (!holds) throw new IllegalStateException(complaint);
  }

  static long sumUpTo(long last) {
    return last * (last + 1) / 2;
  }

  static void add(long amount) {
    AtomicLongArray own = OWN.get();
    own.setRelease(MIDDLE, own.getPlain(MIDDLE) + amount);
  }

  long sum() {
    return grandTotal() - start;
  }

  void expect(long expected) {
    require(sum() == expected, "a task was lost or ran twice");
  }

  void await(long expected) {
    while (sum() < expected) Thread.yield();
    expect(expected);
  }

  private static AtomicLongArray newCounter() {
    var counter = new AtomicLongArray(2 * MIDDLE);
    COUNTERS.add(counter);
    return counter;
  }

  private static long grandTotal() {
    long total = 0;
    for (AtomicLongArray counter : COUNTERS) total += counter.getAcquire(MIDDLE);
    return total;
  }
}
