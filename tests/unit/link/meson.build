net_samples = declare_dependency(sources: files('samples.c'), dependencies: wire)
net_rig = declare_dependency(sources: files('rig.c'), dependencies: [net_samples, net])
mock_resolver = declare_dependency(link_args: '-Wl,--wrap=getaddrinfo')
