package isoline.benchmarks;

/** Prints each crossing of the three monitors, as `NAME STATE SECOND`. */
public final class Verdicts {
    private static final String[] NAMES = {"mean", "stddev", "correlation"};

    private final double[] thresholds;
    private final boolean[] firing = new boolean[NAMES.length];

    public Verdicts(double[] thresholds) {
        this.thresholds = thresholds;
    }

    /** Ticks must come in order. */
    public void take(long tick, double[] sums) {
        double x = sums[1] / sums[0];
        double y = sums[2] / sums[0];
        double spreadX = Math.sqrt(sums[3] / sums[0] - x * x);
        double spreadY = Math.sqrt(sums[4] / sums[0] - y * y);
        double[] values = {x, spreadX, (sums[5] / sums[0] - x * y) / (spreadX * spreadY)};
        for (int monitor = 0; monitor < NAMES.length; monitor++) {
            if (!Double.isNaN(values[monitor]) && values[monitor] > thresholds[monitor] != firing[monitor]) {
                firing[monitor] = !firing[monitor];
                System.out.println(NAMES[monitor] + (firing[monitor] ? " firing " : " resolved ") + tick);
            }
        }
    }
}
