# A whole copy of the model on each GPU. Precision is a training setting: --set mixed_precision=...
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
use_cpu: false
