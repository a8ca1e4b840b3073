#!/usr/bin/env bash
# summary: iSER: remove the device while logged in
# packages: open-iscsi
# options: UNIX CONFIGFS_FS BLK_DEV_RAM BLK_DEV_SD TCM_IBLOCK INFINIBAND_ISER INFINIBAND_ISERT
# timeout: 300

# shellcheck source=share/lab/lib/iser.sh
source "$RDMASAN_LAB/lib/iser.sh"

iser_target_start
iser_initiator_start
iser_connect
iser_io
promptly rxe_remove
iser_disconnect
iser_initiator_stop
iser_target_stop
