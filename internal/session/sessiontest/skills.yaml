# Sample skills, one for each way in which a manifest steers the machine. The first version of each serves.
{name: lookup, side_effects: no_op}
---
{name: lookup, version: 2.0.0, side_effects: no_op}
---
{name: recap, side_effects: no_op, context_turns: 2, context_summary: true}
---
{name: payroll, side_effects: no_op, roles: [hr]}
---
{name: flaky, side_effects: no_op, fallback_skill: lookup, fallback_message: Try later., handoff: "true"}
---
{name: patient, side_effects: no_op, cancel_policy: wait}
---
{name: enriched, side_effects: no_op, dependencies: [lookup, recap], injects: [lookup.state]}
---
{name: enriched, version: 2.0.0, side_effects: no_op, dependencies: [lookup, recap], injects: [lookup.state]}
---
name: refund
sensitive: [card]
input_schema: {type: object, properties: {amount: {type: integer}, card: {type: string}}}
---
{name: refund, version: 2.0.0, sensitive: [card]}
---
{name: payout, approval: {roles: [supervisor], expires_seconds: 600}}
---
{name: notify, side_effects: notify, approval: none}
---
{name: notify, version: 2.0.0, side_effects: notify}
---
{name: notify, version: 3.0.0, run: {steps: [{id: only, skill: upsert}]}}
---
{name: ticket, approval: none, once_per: [n], input_schema: {type: object, properties: {n: {type: integer}}}}
---
{name: upsert, approval: none, idempotent: true}
---
{name: book, approval: none, cancel_policy: rollback, rollback_skill: release}
---
{name: book, version: 2.0.0, approval: none, cancel_policy: rollback, rollback_skill: release}
---
{name: release, approval: none}
---
{name: export, side_effects: no_op, async: true}
---
{name: ship, async: true, dependencies: [lookup]}
---
name: trip
run:
  steps:
    - {id: seat, skill: book, arguments: {what: seat}, rollback: {skill: release}}
    - {id: room, skill: book, arguments: {what: room}, fallback: {skill: upsert}, rollback: {skill: release}}
    - {id: pay, skill: refund, after: [seat, room], arguments: {card: "{steps.seat.state}"}}
    - {id: tell, skill: notify, when: 'steps.pay.state == "fine"'}
  reply: "Booked: {steps.seat.state}"
---
{name: trip, version: 2.0.0, async: true, run: {steps: [{id: seat, skill: book, rollback: {skill: release}}, {id: news, skill: digest, after: [seat]}]}}
---
name: digest
side_effects: no_op
run:
  steps:
    - {id: order, skill: lookup}
    - {id: parcel, skill: flaky, when: 'steps.order.state == "shipped"'}
    - {id: where, skill: lookup, arguments: {parcel: "{steps.parcel.state}"}}
    - {id: note, prompt: "Sum up {steps.order}"}
---
name: profile
side_effects: no_op
sensitive: [card, who.phone]
fallback_message: Try later.
output_schema: {type: object, properties: {who: {type: object, required: [phone]}}}
run:
  steps: [{id: who, skill: lookup, arguments: {card: "{arguments.card}"}}]
  reply: "Call {steps.who.phone}"
---
{name: explain, side_effects: no_op, sensitive: [card], run: {steps: [{id: why, prompt: "Explain {arguments.card}"}]}}
---
# Registration refuses a cycle, but versions registered apart can make one.
{name: ouroboros, side_effects: no_op, dependencies: [tail]}
---
{name: tail, side_effects: no_op, dependencies: [ouroboros]}
