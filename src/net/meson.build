net_deps = [brick, disk, ev, threads]
net = declare_dependency(
  dependencies: net_deps,
  link_with: static_library('net',
    'hosted_brick.c', 'reactor.c', 'switchboard.c', 'worker.c',
    dependencies: net_deps))
