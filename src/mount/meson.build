mount_deps = [kernel, ctl]
mount = declare_dependency(
  dependencies: mount_deps,
  link_with: static_library('mount',
    'background.c', 'claim.c', 'commands.c', 'daemon.c', 'discovery.c', 'mount_point.c',
    'remote.c', 'roster.c', 'source.c', 'volume.c',
    dependencies: mount_deps))
