brick_deps = [wire]
brick = declare_dependency(
  dependencies: brick_deps,
  link_with: static_library('brick',
    'applying.c', 'brick.c', 'copying.c', 'delivery.c', 'following.c', 'holding.c', 'job.c',
    'mending.c', 'pulling.c', 'standing.c', 'starting.c', 'streams.c', 'supplying.c', 'syncing.c',
    'tenancy.c', 'yielding.c',
    dependencies: brick_deps))
