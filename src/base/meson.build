base_deps = [glib, crypto, declare_dependency(include_directories: source_root)]
base = declare_dependency(
  dependencies: base_deps,
  link_with: static_library('base',
    'clock.c', 'error.c', 'log.c', 'path.c', 'process.c', 'random.c',
    dependencies: base_deps))
