host_deps = [brick, disk, net]
host = declare_dependency(
  dependencies: host_deps,
  link_with: static_library('host',
    'brick_disk.c', 'formatting.c', 'hosted_brick.c', 'mesh.c', 'scribe.c', 'switchboard.c',
    dependencies: host_deps))
