fs_deps = [wb]
fs = declare_dependency(
  dependencies: fs_deps,
  link_with: static_library('fs',
    'acl.c', 'attributes.c', 'cache.c', 'calls.c', 'change.c', 'data.c', 'fetch.c', 'fs.c',
    'lifetime.c', 'listing.c', 'name_filter.c', 'names.c', 'overlay.c', 'pages.c', 'prefetch.c',
    'rename.c', 'scout.c', 'space.c', 'xattrs.c',
    'leases.c', 'locks.c', 'loss.c', 'orphans.c', 'peers.c', 'recalls.c',
    dependencies: fs_deps))
