rescue_deps = [disk]
rescue = declare_dependency(
  dependencies: rescue_deps,
  link_with: static_library('rescue',
    'audit.c', 'census.c', 'describe.c', 'gluster.c', 'history.c', 'import.c', 'recovery.c',
    'salvage.c', 'survivor.c', 'xattr_reader.c',
    dependencies: rescue_deps))
