kernel_deps = [fs, net, fuse]
kernel = declare_dependency(
  dependencies: kernel_deps,
  link_with: static_library('kernel',
    'handshake.c', 'interrupts.c', 'notifier.c', 'operations.c', 'replies.c', 'request.c',
    'session.c',
    dependencies: kernel_deps))
