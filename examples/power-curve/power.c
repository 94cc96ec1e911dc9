// A turbine's output in kW, from the wind in m/s. The maker gives it at every 3 m/s.

static const double CURVE[] = {0, 0, 300, 1100, 1900, 2000};

__attribute__((export_name("value"))) double value(double east, double north) {
    double place = __builtin_sqrt(east * east + north * north) / 3;
    if (place >= 5) return CURVE[5];
    int row = place;
    return CURVE[row] + (CURVE[row + 1] - CURVE[row]) * (place - row);
}
