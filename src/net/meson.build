transport_deps = [wire, ev, ssl, threads]
transport = declare_dependency(
  dependencies: transport_deps,
  link_with: static_library('transport',
    'acceptor.c', 'address.c', 'channel.c', 'dialer.c', 'endpoint.c', 'key.c', 'link.c',
    'link_speed.c', 'listening.c', 'lookup.c', 'outbox.c', 'reactor.c', 'socket.c', 'tls.c',
    'worker.c',
    dependencies: transport_deps))

net_deps = [brick, disk, transport]
net = declare_dependency(
  dependencies: net_deps,
  link_with: static_library('net',
    'brick_disk.c', 'formatting.c', 'hosted_brick.c', 'mesh.c', 'scribe.c', 'switchboard.c',
    dependencies: net_deps))
