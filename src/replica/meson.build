replica_deps = [wire]
replica = declare_dependency(
  dependencies: replica_deps,
  link_with: static_library('replica',
    'changing.c', 'committing.c', 'health.c', 'members.c', 'opening.c', 'plan.c', 'reading.c',
    'replica.c', 'round.c', 'routing.c', 'seal.c', 'sending.c', 'sole.c', 'space.c', 'status.c',
    'renewal.c', 'tail.c', 'tenants.c', 'trust.c', 'turn.c',
    dependencies: replica_deps))
