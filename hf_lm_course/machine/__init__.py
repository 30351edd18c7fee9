"""This machine and this process: devices, cores, memory, threads and plugins."""
