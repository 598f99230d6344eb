brick_deps = [wire]
brick = declare_dependency(
  dependencies: brick_deps,
  link_with: static_library('brick',
    'applying.c', 'brick.c', 'catching_up.c', 'delivery.c', 'holding.c', 'job.c', 'streams.c',
    'syncing.c',
    dependencies: brick_deps))
