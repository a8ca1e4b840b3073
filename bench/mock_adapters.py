"""The sysfs through which libibverbs finds the mock adapters. The tests use it too."""

from collections.abc import Iterable
from pathlib import Path

# Each adapter has the number of its uverbs file, by which the mock knows it, and PCI ids, by which a provider does.
ADAPTERS = {"mlx5_0": (0, 0x15b3, 0x101b), "efa_0": (1, 0x1d0f, 0xefa1)}


def make_sysfs(folder: Path, names: Iterable[str] = ADAPTERS) -> Path:
    def write(path: Path, text: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")

    write(folder / "class/infiniband_verbs/abi_version", "6")
    (folder / "class/infiniband").mkdir()
    for name in names:
        number, vendor, model = ADAPTERS[name]
        uverbs = folder / f"class/infiniband_verbs/uverbs{number}"
        write(uverbs / "abi_version", "1")
        write(uverbs / "dev", "1:3")  # The mock opens /dev/null in the device's place.
        write(uverbs / "ibdev", name)
        pci = folder / f"devices/pci0000:00/0000:00:0{number}.0"
        write(pci / "modalias", f"pci:v{vendor:08X}d{model:08X}sv0")
        write(pci / "vendor", hex(vendor))
        write(pci / "device", hex(model))
        write(pci / "driver/module/version", "1")
        device, guid = pci / "infiniband" / name, f"0002:c903:0000:{number:04}"
        write(device / "node_guid", guid)
        write(device / "node_type", "1: CA")
        write(device / "ports/1/gids/0", f"fe80:0000:0000:0000:{guid}")
        write(device / "ports/1/pkeys/0", "0xffff")
        (device / "device").symlink_to(pci)
        (uverbs / "device").symlink_to(pci)
        (folder / "class/infiniband" / name).symlink_to(device)
    return folder
