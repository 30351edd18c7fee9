# A whole copy of the model on each GPU.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
mixed_precision: bf16  # on a T4, launch with --mixed_precision fp16
num_machines: 1
num_processes: 2
use_cpu: false
