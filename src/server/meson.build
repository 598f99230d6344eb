server_deps = [net]
server = declare_dependency(
  dependencies: server_deps,
  link_with: static_library('server',
    'served_brick.c', 'server.c', 'tenancy.c',
    dependencies: server_deps))
