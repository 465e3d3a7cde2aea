name: pottery
description: When to fire a kiln that is not yet full, with orders waiting on the other side. The numbers are synthetic.
time_unit: hour

constants:
  room: 30
  batch: 6

state:
  green: {range: [0, room], initial: 0}
  fired: {range: [0, room], initial: 0}
  load: {range: [0, batch], initial: 0}

events:
  shape:
    when: green < room
    after: exponential(rate=0.4)
    do: green += 1
  cool:
    when: load > 0
    after: lognormal(mean=9, sd=2)
    do:
      - fired = min(room, fired + load)
      - load = 0
  sell:
    when: fired > 0
    after: exponential(rate=0.45)
    do: fired -= 1
    reward: 30

actions:
  fire:
    when: load == 0 and green > 0
    do:
      - load = min(batch, green)
      - green -= min(batch, green)
    cost: 25

costs:
  stock: 0.1 * green + 0.3 * fired

objective: average

baselines:
  when_full:
    fire: green >= batch
