import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/** The worker for the Java libraries. `peer.rs` lists its orders; `worker.rs` is its twin. */
final class Worker {
  private static final ExecutorService THREADS = Executors.newCachedThreadPool();

  private Worker() {}

  public static void main(String[] arguments) {
    try {
      serve(Library.named(arguments[0], URI.create(arguments[1])));
    } catch (Exception error) {
      error.printStackTrace();
    } finally {
      // The clients' threads would keep the process alive.
      System.exit(0);
    }
  }

  private static void serve(Library library) throws Exception {
    System.out.println();
    var orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = orders.readLine()) != null; ) {
      var order = line.split(" ");
      var answer = "";
      switch (order[0]) {
        case "acquire" -> library.lock().lock();
        case "release" -> library.lock().unlock();
        case "repeat" -> {
          long end = System.nanoTime() + Long.parseLong(order[2]) * 1_000_000;
          answer = contend(order[1], () -> repeat(library, end));
        }
        case "count" -> answer = contend(order[1], () -> count(library, Long.parseLong(order[2])));
        default -> throw new IllegalArgumentException(line);
      }
      System.out.println(answer);
    }
  }

  private static String contend(String contenders, Callable<LongStream> work) throws Exception {
    var waits = LongStream.builder();
    for (var thread : THREADS.invokeAll(Collections.nCopies(Integer.parseInt(contenders), work))) {
      thread.get().forEach(waits);
    }
    return waits.build().mapToObj(Long::toString).collect(Collectors.joining(" "));
  }

  private static LongStream repeat(Library library, long end) {
    var waits = LongStream.builder();
    while (System.nanoTime() < end) {
      waits.add(acquire(library));
      library.readCounter().get();
      library.lock().unlock();
    }
    return waits.build();
  }

  private static LongStream count(Library library, long total) {
    var waits = LongStream.builder();
    while (true) {
      long wait = acquire(library);
      try {
        var text = library.readCounter().get();
        long count = text == null ? 0 : Long.parseLong(text);
        if (count >= total) {
          return waits.build();
        }
        library.writeCounter().accept(Long.toString(count + 1));
        waits.add(wait);
      } finally {
        library.lock().unlock();
      }
    }
  }

  /** Returns the wait in microseconds. */
  private static long acquire(Library library) {
    long asked = System.nanoTime();
    library.lock().lock();
    return (System.nanoTime() - asked) / 1000;
  }
}
