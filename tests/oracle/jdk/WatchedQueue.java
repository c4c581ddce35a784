import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** Passes every call on to one of the JDK's queues, and tells {@link Quiet} when a worker is idle. */
final class WatchedQueue implements InvocationHandler {
  private final BlockingQueue<Runnable> queue;
  private final Quiet quiet;
  /** Unlike the queue's size, this counts an entry until the worker that took it has left the call. */
  private final AtomicInteger inTransit = new AtomicInteger();

  private WatchedQueue(BlockingQueue<Runnable> queue, Quiet quiet) {
    this.queue = queue;
    this.quiet = quiet;
  }

  @SuppressWarnings("unchecked")
  static BlockingQueue<Runnable> around(BlockingQueue<Runnable> queue, Quiet quiet) {
    return (BlockingQueue<Runnable>) Proxy.newProxyInstance(
        WatchedQueue.class.getClassLoader(), new Class<?>[] {BlockingQueue.class}, new WatchedQueue(queue, quiet));
  }

  @Override
  public Object invoke(Object proxy, Method method, Object[] arguments) throws Exception {
    Callable<Object> call = () -> {
      try {
        return method.invoke(queue, arguments);
      } catch (InvocationTargetException wrapper) {
        if (wrapper.getCause() instanceof Error error) throw error;
        throw (Exception) wrapper.getCause();
      }
    };
    Object result = waitsForLong(method.getName(), arguments) ? idle(call) : call.call();
    inTransit.addAndGet(switch (method.getName()) {
      case "offer" -> (boolean) result ? 1 : 0;
      case "remove" -> (boolean) result ? -1 : 0;
      case "take", "poll" -> result != null ? -1 : 0;
      case "drainTo" -> -(int) result;
      default -> 0;
    });
    return result;
  }

  private static boolean waitsForLong(String method, Object[] arguments) {
    if (method.equals("take")) return true;
    return method.equals("poll") && arguments != null
        && ((TimeUnit) arguments[1]).toMillis((long) arguments[0]) >= Generator.LONG_MILLIS;
  }

  private Object idle(Callable<Object> call) throws Exception {
    Thread worker = Thread.currentThread();
    // A queue of no capacity accepts a task only once the worker has really begun to wait.
    return quiet.block(() -> inTransit.get() == 0 && isParked(worker.getState()), call);
  }

  private static boolean isParked(Thread.State state) {
    return state == Thread.State.WAITING || state == Thread.State.TIMED_WAITING;
  }
}
