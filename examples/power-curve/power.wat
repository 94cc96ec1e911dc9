;; The curve of power.rs and power.c, as a sum of ramps. It needs no memory, which makes a call cheap.
(module
  ;; Climbs from 0 to $rise as $place goes from $row to the next.
  (func $ramp (param $place f64) (param $row f64) (param $rise f64) (result f64)
    (f64.mul
      (local.get $rise)
      (f64.min (f64.const 1) (f64.max (f64.const 0) (f64.sub (local.get $place) (local.get $row))))))

  (func (export "value") (param $east f64) (param $north f64) (result f64)
    (local $place f64)
    (f64.add (f64.mul (local.get $east) (local.get $east)) (f64.mul (local.get $north) (local.get $north)))
    (local.set $place (f64.div (f64.sqrt) (f64.const 3)))
    (call $ramp (local.get $place) (f64.const 1) (f64.const 300))
    (f64.add (call $ramp (local.get $place) (f64.const 2) (f64.const 800)))
    (f64.add (call $ramp (local.get $place) (f64.const 3) (f64.const 800)))
    (f64.add (call $ramp (local.get $place) (f64.const 4) (f64.const 100)))))
