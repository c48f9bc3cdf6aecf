# The near door is shut on the way out, and open on the way back.
stations: [[1, 1], [7, 1]]
walls:
  - {points: [[0, 0], [9, 0], [9, 6], [0, 6]], closed: true}
  - {points: [[4, 1.6], [4, 4.5]]}
boxes:
  - {at: [1.8, 5.5], size_m: [1.6, 1]}
  - {at: [8.5, 1], size_m: [1, 2]}
  - {at: [2.8, 3], size_m: [0.5, 0.8], yaw_rad: 0.5}
doors:
  - {points: [[4, 0], [4, 1.6]], shut: {trips: [0, 0]}}
obstacles:
  - {at: [8.5, 5.5], radius_m: 0.3, present: {odds: 0.5, every_s: 2}}
slow_floors:
  - {at: [4, 5.25], size_m: [2, 1.5], speed_share: 0.25}
crowds:
  - {at: [8, 4], size_m: [0.8, 1.2], count: 1}
people:
  - {route: [[0.5, 3.5], [0.5, 5.5]], speed_mps: 0.5, present: {cycle_s: [6, 10]}}
