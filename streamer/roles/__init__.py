"""The long-running shells round the core: informer, processor, evictor and all three in one."""
