mount_deps = [kernel, host, ctl]
mount = declare_dependency(
  dependencies: mount_deps,
  link_with: static_library('mount',
    'applicant.c', 'background.c', 'changeover.c', 'claim.c', 'commands.c', 'daemon.c',
    'discovery.c', 'errand.c', 'local.c', 'mount_point.c', 'remote.c', 'remount.c', 'roster.c',
    'scrub.c', 'site.c', 'source.c', 'volume.c', 'whereabouts.c',
    dependencies: mount_deps))
