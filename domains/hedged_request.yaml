name: hedged-request
description: Replies have a heavy tail. When to send a second copy of a request, and take whichever answers first?
time_unit: ms

constants:
  price: 20  # of a second copy, in milliseconds of waiting

state:
  hedged: false
  answered: false

events:
  reply:  # its clock runs on when the copy is sent
    after: lognormal(mu=3, sigma=1.2)
    do: answered = true
  second_reply:
    when: hedged
    after: lognormal(mu=3, sigma=1.2)
    do: answered = true

actions:
  hedge:
    when: not hedged
    do: hedged = true
    cost: price

costs:
  latency: 1

objective: total(until=answered)

baselines:
  never: {}
  at_95th_percentile:
    hedge: age(reply) >= 145
