kernel_deps = [fs, net, fuse]
kernel = declare_dependency(
  dependencies: kernel_deps,
  link_with: static_library('kernel',
    'drops.c', 'handshake.c', 'inodes.c', 'interrupts.c', 'locks.c', 'notifier.c', 'opening.c',
    'operations.c', 'replies.c', 'request.c', 'session.c', 'sweeper.c', 'timeouts.c',
    dependencies: kernel_deps))
