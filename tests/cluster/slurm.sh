#!/usr/bin/env bash
# Start a real one-node Slurm, run a study with user code on it, and compare with a local run.
# Needs root, Debian's slurm-wlm, munge and iproute2, and scoregauge with its slurm extra on PATH.
set -euo pipefail

# The daemons bind every address, so all of this runs in namespaces with loopback only.
if [ "${1:-}" != --inside ]; then
  exec unshare --net --mount bash "$0" --inside
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # name look-ups fail without a second address

scratch=$(mktemp -d)
daemons=()
stop_daemons() {
  status=$?
  [ "$status" = 0 ] || tail -n 30 "$scratch"/{*,*/.snakemake/*}.log || true
  kill "${daemons[@]}" 2>/dev/null || true
  wait
  rm -rf "$scratch"
  exit "$status"
}
trap stop_daemons EXIT
chmod 755 "$scratch"
mkdir "$scratch"/{etc,state,spool}

cat >"$scratch/etc/slurm.conf" <<CONF
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$scratch/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
MpiDefault=none
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
SlurmdParameters=config_overrides
NodeName=localhost CPUs=2 RealMemory=16000 State=UNKNOWN
PartitionName=main Nodes=localhost Default=YES State=UP
CONF
echo CgroupPlugin=cgroup/v1 >"$scratch/etc/cgroup.conf"
mount --bind "$scratch/etc" /etc/slurm # SLURM_CONF does not reach a job's srun

(umask 077 && head -c 1024 /dev/urandom >"$scratch/munge.key")
munged -F --key-file="$scratch/munge.key" --socket="$scratch/munge.socket" \
  --pid-file="$scratch/munged.pid" --seed-file="$scratch/munged.seed" >"$scratch/munged.log" 2>&1 &
daemons+=($!)
for _ in $(seq 50); do [ -S "$scratch/munge.socket" ] && break || sleep 0.2; done
slurmctld -D -c >"$scratch/slurmctld.log" 2>&1 &
daemons+=($!)
slurmd -D -N localhost >"$scratch/slurmd.log" 2>&1 &
daemons+=($!)
for _ in $(seq 60); do [ "$(sinfo -h -o %t 2>/dev/null)" = idle ] && break || sleep 0.5; done

cp "$(dirname "$0")"/{study.yaml,methods.py} "$scratch"
cd "$scratch"
# An empty kernel cache, so that jobs which start together also compile together.
XDG_CACHE_HOME=$scratch/cache timeout 900 scoregauge study study.yaml --out cluster --slurm -- \
  --slurm-status-command squeue --slurm-init-seconds-before-status-checks 2 \
  --seconds-between-status-checks 2 >cluster.log 2>&1
scoregauge study study.yaml --out local >local.log 2>&1

completed_count=$(squeue -h -t COMPLETED | wc -l)
[ "$completed_count" -gt 0 ]
grep -q mean_score cluster/results/on_slurm/tables/results.csv
cmp {cluster,local}/results/on_slurm/tables/results.csv
echo "Slurm completed $completed_count jobs, and the $(wc -l <local/results/on_slurm/tables/results.csv) lines of results equal a local run's."
