#!/usr/bin/env bash
# summary: iSER: log in, I/O, log out, remove the device
# packages: open-iscsi
# options: UNIX CONFIGFS_FS BLK_DEV_RAM BLK_DEV_SD TCM_IBLOCK INFINIBAND_ISER INFINIBAND_ISERT
# timeout: 300

# shellcheck source=share/lab/lib/iser.sh
source "$RDMASAN_LAB/lib/iser.sh"

iser_target_start
iser_initiator_start
iser_connect
iser_io
promptly iser_disconnect
iser_initiator_stop
promptly iser_target_stop
promptly rxe_remove
