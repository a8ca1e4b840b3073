#!/usr/bin/env bash
# summary: SRP: log in, I/O, log out, remove the device
# options: CONFIGFS_FS BLK_DEV_RAM BLK_DEV_SD TCM_IBLOCK INFINIBAND_SRP INFINIBAND_SRPT
# timeout: 300

# shellcheck source=share/lab/lib/srp.sh
source "$RDMASAN_LAB/lib/srp.sh"

srp_target_start
srp_connect
srp_io
promptly srp_disconnect
srp_target_stop
promptly rxe_remove
