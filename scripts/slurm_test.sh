#!/usr/bin/env bash
# Starts a one-node Slurm on loopback, runs a sweep that outlasts its time limit, checks the requeue, and stops Slurm.
# Needs root, Debian's slurm-wlm and munge, and the `slurm` extra in the active Python. Takes some minutes.
# This Slurm keeps no accounts, so submitit warns about sacct.
set -euo pipefail
root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
work="$(mktemp -d)"
chmod 755 "$work"
cd "$work"
export SLURM_CONF="$work/slurm.conf"
cat >"$SLURM_CONF" <<END
ClusterName=attnlab
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$work/munge.socket,cred_expire=10
SlurmUser=root
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=test Nodes=localhost Default=YES
END

daemons=()
stop() {
    scancel --partition=test || true
    kill "${daemons[@]}" || true
    wait
    echo "Logs and runs are in $work"
}
trap stop EXIT
mungekey --create --keyfile="$work/munge.key"
munged --foreground --key-file="$work/munge.key" --socket="$work/munge.socket" --pid-file="$work/munge.pid" \
    --seed-file="$work/munge.seed" &>munged.log &
daemons+=($!)
sleep 1
slurmctld -D &>slurmctld.log &
daemons+=($!)
slurmd -D -N localhost &>slurmd.log &
daemons+=($!)
timeout 60 bash -c 'until sinfo -h -o %t 2>/dev/null | grep -qx idle; do sleep 1; done'

small=(model.d_model=16 model.layers=1 data.limit_eval=20 threads=1 device=cpu)
slurm=(hydra/launcher=slurm hydra.launcher.cpus_per_task=1 hydra.launcher.mem_gb=2)
train() { python "$root/src/main.py" -m "${small[@]}" "$@"; }

train seed=0,1 train.max_steps=20 "${slurm[@]}"
train seed=0,1 train.max_steps=20 "${slurm[@]}" 2>&1 | grep 'Runs: 2. 2 finished'

# Slurm sends the signal up to a minute early, so the first attempt gets between 30 and 90 seconds.
long=("train.max_steps=${STEPS:-6000}" train.eval_every=2000)
train "${long[@]}" "${slurm[@]}" hydra.launcher.timeout_min=2 hydra.launcher.signal_delay_s=30 output_dir=requeued
grep -h 'Resuming' requeued/runs/*/train.log || { echo "The job was not requeued. Set STEPS higher." >&2; exit 1; }
train "${long[@]}" output_dir=unbroken
cmp requeued/runs/*/model.safetensors unbroken/runs/*/model.safetensors
echo "The requeued run's weights equal an unbroken run's."
