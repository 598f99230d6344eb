server_deps = [host]
server = declare_dependency(
  dependencies: server_deps,
  link_with: static_library('server',
    'bookkeeping.c', 'guests.c', 'served_brick.c', 'server.c',
    dependencies: server_deps))
