import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.RecursiveAction;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** The counterpart of scenarios/trees.hpp, and the parallel loop. */
final class Trees {
  /** A node is its own task. It keeps its sum in a field, which spares a boxed result. */
  @SuppressWarnings("serial")
  private abstract static class Node extends RecursiveAction {
    long sum;
    private Node lastForked;
    private Node olderSibling;

    abstract boolean isLeaf();

    abstract long value();

    abstract void forEachChild(Consumer<Node> visit);

    @Override
    protected void compute() {
      if (isLeaf()) {
        sum = value();
        return;
      }
      forEachChild(this::forkChild);
      // Newest first, so that a child that nobody stole is on top of this worker's deque.
      for (; lastForked != null; lastForked = lastForked.olderSibling) {
        lastForked.join();
        sum += lastForked.sum;
      }
    }

    private void forkChild(Node child) {
      child.olderSibling = lastForked;
      lastForked = child;
      child.fork();
    }
  }

  @SuppressWarnings("serial")
  private static final class Fibonacci extends Node {
    private final int n;

    Fibonacci(int n) {
      this.n = n;
    }

    @Override
    boolean isLeaf() {
      return n < 2;
    }

    @Override
    long value() {
      return n;
    }

    @Override
    void forEachChild(Consumer<Node> visit) {
      visit.accept(new Fibonacci(n - 1));
      visit.accept(new Fibonacci(n - 2));
    }

    @Override
    protected void compute() {
      if (isLeaf()) {
        sum = value();
        return;
      }
      var left = new Fibonacci(n - 1);
      var right = new Fibonacci(n - 2);
      left.fork();
      right.compute();
      left.join();
      sum = left.sum + right.sum;
    }
  }

  @SuppressWarnings("serial")
  private static final class Queens extends Node {
    private final int row;
    private final int columns;
    private final int rising;
    private final int falling;

    Queens(int row, int columns, int rising, int falling) {
      this.row = row;
      this.columns = columns;
      this.rising = rising;
      this.falling = falling;
    }

    @Override
    boolean isLeaf() {
      return freeSquares() == 0;
    }

    @Override
    long value() {
      return columns == row ? 1 : 0;
    }

    @Override
    void forEachChild(Consumer<Node> visit) {
      for (int rest = freeSquares(); rest != 0; rest &= rest - 1) {
        int queen = rest & -rest;
        visit.accept(new Queens(row, columns | queen, (rising | queen) << 1, (falling | queen) >>> 1));
      }
    }

    private int freeSquares() {
      return row & ~(columns | rising | falling);
    }
  }

  @SuppressWarnings("serial")
  private static final class TenWay extends Node {
    private final int depth;
    private final long path;

    TenWay(int depth, long path) {
      this.depth = depth;
      this.path = path;
    }

    @Override
    boolean isLeaf() {
      return depth == 0;
    }

    @Override
    long value() {
      return path;
    }

    @Override
    void forEachChild(Consumer<Node> visit) {
      for (int digit = 0; digit < 10; ++digit) visit.accept(new TenWay(depth - 1, 10 * path + digit));
    }
  }

  private static final class Census implements Consumer<Node> {
    long nodes;
    long sum;

    @Override
    public void accept(Node node) {
      ++nodes;
      if (node.isLeaf()) {
        sum += node.value();
      } else {
        node.forEachChild(this);
      }
    }
  }

  private final ForkJoinPool pool;
  private final Map<Integer, Census> censusBySize = new HashMap<>();

  Trees(ForkJoinPool pool) {
    this.pool = pool;
  }

  Map<String, Serve.Scenario> scenarios() {
    return Map.of(
        "fibonacci", shape -> forkJoin(shape, Fibonacci::new),
        "queens", shape -> forkJoin(shape, size -> new Queens((1 << size) - 1, 0, 0, 0)),
        "tenWay", shape -> forkJoin(shape, size -> new TenWay(size, 0)),
        "parallelFor", this::parallelFor);
  }

  private Serve.Outcome forkJoin(Serve.Shape shape, IntFunction<Node> rootOf) {
    Census census = censusBySize.computeIfAbsent(shape.size(), size -> new Census());
    if (census.nodes == 0) census.accept(rootOf.apply(shape.size()));

    for (long repeat = 0; repeat < shape.repeats(); ++repeat) {
      Node root = rootOf.apply(shape.size());
      pool.invoke(root);
      Tally.require(root.sum == census.sum, "the parallel sum differs from the serial one");
    }
    return new Serve.Outcome(shape.repeats() * census.nodes);
  }

  /** A parallel stream runs in the pool of the task that starts it. */
  private Serve.Outcome parallelFor(Serve.Shape shape) {
    for (long repeat = 0; repeat < shape.repeats(); ++repeat) {
      var tally = new Tally();
      IntStream numbers = IntStream.rangeClosed(1, shape.size()).parallel();
      pool.submit(() -> numbers.forEach(number -> Tally.Work.numbered(number, shape).run())).join();
      tally.expect(Tally.sumUpTo(shape.size()));
    }
    return new Serve.Outcome(shape.repeats() * shape.size());
  }
}
