//! A turbine's output in kW, from the wind in m/s. The maker gives it at every 3 m/s.

const CURVE: [f64; 6] = [0.0, 0.0, 300.0, 1100.0, 1900.0, 2000.0];

#[unsafe(no_mangle)]
pub extern "C" fn value(east: f64, north: f64) -> f64 {
    let place = ((east * east + north * north).sqrt() / 3.0).min(5.0);
    let row = (place as usize).min(4);
    CURVE[row] + (CURVE[row + 1] - CURVE[row]) * (place - row as f64)
}
