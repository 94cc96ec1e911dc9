package isoline.benchmarks;

import java.io.Serializable;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;

/** What the benchmark tells a job: `BROKERS TOPIC PARTITIONS NAME WARM_UP_READINGS THRESHOLD...` */
public record Arguments(String brokers, String topic, int partitions, String name, long warmUp, double[] thresholds)
        implements Serializable {
    public static final long LATENESS_MS = 5_000;

    private static final int BATCH = 1_000;
    private static final AtomicLong PROCESSED = new AtomicLong();

    public static Arguments parse(String[] words) {
        double[] thresholds = Arrays.stream(words).skip(5).mapToDouble(Double::parseDouble).toArray();
        return new Arguments(
                words[0], words[1], Integer.parseInt(words[2]), words[3], Long.parseLong(words[4]), thresholds);
    }

    /** Prints `warm` once enough readings have entered windows. `count` is how many this task has put there. */
    public void noteProgress(long count) {
        if (count % BATCH == 0) {
            long total = PROCESSED.addAndGet(BATCH);
            if (total >= warmUp && total - BATCH < warmUp) {
                System.out.println("warm");
            }
        }
    }
}
