#!/usr/bin/env bash
# Debian's own RDMA programs, unmodified, with both ends under `run`.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

is_listening() { [[ -n $(ss -Hlt) || $(rdma resource show cm_id) == *LISTEN* ]]; }

# pair NAME SERVER CLIENT
pair() {
  local server client
  read -ra server <<<"$2"
  read -ra client <<<"$3"
  record "$1-server" judged run --timeout 120 -- "${server[@]}" &
  wait_for "the server of $1" is_listening
  record "$1-client" judged run --timeout 120 -- "${client[@]}"
  wait
}

# symmetric NAME COMMAND: the client's command is the server's with an address.
symmetric() { pair "$1" "$2" "$2 $address"; }

fio="fio --name=job --ioengine=rdma --port=8998 --bs=4k --size=64k --iodepth=1"
for name in "$@"; do
  case $name in
    rping) pair "$name" "rping -s -C 5" "rping -c -C 5 -a $address" ;;
    ucmatose) pair "$name" ucmatose "ucmatose -s $address" ;;
    rdma_server) pair "$name" rdma_server "rdma_client -s $address" ;;
    rstream) pair "$name" "rstream -C 5 -S 1024 -I 2" "rstream -C 5 -S 1024 -I 2 -s $address" ;;
    builders) symmetric "$name" "ibv_rc_pingpong --new_send -g 1 -n 50 -s 512" ;;
    ibv_*_pingpong) symmetric "$name" "$name -g 1 -n 50 -s 512" ;;
    ib_write_bw | ib_send_bw) symmetric "$name" "$name -F -s 64 -n 300 --use_old_post_send" ;;
    qperf)
      with_slow_tcp pair "$name" qperf \
        "qperf $address -cm1 -t 1 -to 60 rc_bw rc_lat rc_bi_bw rc_rdma_read_bw rc_rdma_write_lat quit"
      ;;
    fio) pair "$name" "$fio --rw=read" "$fio --rw=write --hostname=$address --verb=write" ;;
    fi_pingpong) symmetric "$name" "fi_pingpong -p verbs -e msg -I 10 -S 64" ;;
    ucx_perftest) record "$name-client" judged run --timeout 120 -- ucx_perftest -l -t put_lat -x rc_verbs -d rxe0:1 -n 50 -w 5 ;;
  esac
done
