name: kiln
description: A firing costs the same however full the kiln is. How many loads to wait for?
time_unit: hour

constants:
  capacity: 8
  room: 20  # loads that can wait; more are turned away
  firing_cost: 60

state:
  waiting: {range: [0, room], initial: 0}
  hot: false

events:
  arrive:
    when: waiting < room
    after: exponential(rate=0.4)
    do: waiting += 1
  cooled:
    when: hot
    after: uniform(low=5, high=7)
    do: hot = false

actions:
  fire:
    when: not hot and waiting > 0
    do:
      - hot = true
      - waiting = max(waiting - capacity, 0)
    cost: firing_cost

costs:
  delay: 2 * waiting

objective: average

baselines:
  at_once:
    fire: true
  when_full:
    fire: waiting >= capacity
