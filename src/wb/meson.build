wb_deps = [replica]
wb = declare_dependency(
  dependencies: wb_deps,
  link_with: static_library('wb',
    'commit_buffer.c', 'feed.c', 'packer.c', 'waiter.c', 'window.c', 'writeback.c',
    dependencies: wb_deps))
