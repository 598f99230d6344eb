net_deps = [wire, ev, ssl, threads]
net = declare_dependency(
  dependencies: net_deps,
  link_with: static_library('net',
    'acceptor.c', 'address.c', 'channel.c', 'dialer.c', 'endpoint.c', 'key.c', 'link.c',
    'link_speed.c', 'listening.c', 'lookup.c', 'outbox.c', 'reactor.c', 'socket.c', 'tls.c',
    'worker.c',
    dependencies: net_deps))
