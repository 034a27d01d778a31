#!/bin/sh
# on_device.sh XNNGRAPH MODEL... times models on this machine, with the fast paths on and off, on one thread and on all.
# It needs only the command and a shell, so it runs on a Mac, a Raspberry Pi, and a phone under Termux or adb.
set -eu
export LC_NUMERIC=C
[ $# -ge 2 ] || { echo "usage: $0 XNNGRAPH MODEL..." >&2; exit 2; }
tool=$1
shift

figure() { printf '%s\n' "$1" | tr ',' '\n' | sed -n "s/.*\"$2\": *\"\{0,1\}\([^\"}]*\).*/\1/p"; }

echo "| Model | Kernels | Threads | Load, ms | Resident, MiB | ms | With XNNPACK alone |"
echo "|---|---|---|---|---|---|---|"
for model in "$@"; do
  for threads in --threads=1 ""; do
    on=$("$tool" bench "$model" --json $threads)
    off=$("$tool" bench "$model" --json $threads --xnnpack-only)
    printf '| %s | %s | %s | %.0f | %.0f | %.3f | %.3f |\n' "$model" "$(figure "$on" simd_target)" "$(figure "$on" threads)" \
      "$(figure "$on" load_ms)" "$(figure "$on" rss_mb)" "$(figure "$on" min_ms)" "$(figure "$off" min_ms)"
  done
done
