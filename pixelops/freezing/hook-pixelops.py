"""What a frozen program needs of pixelops that no import statement names."""

from importlib import resources

from PyInstaller.utils.hooks import collect_submodules

from pixelops.filters.recipes.catalogue import TRAINED
from pixelops.runtime.stand_in.installing import SITE

hiddenimports = collect_submodules("pixelops", lambda name: not name.startswith(("pixelops.freezing", "pixelops.glsl")))
datas = [
    (str(resources.files("pixelops.glsl")), "pixelops/glsl"),
    (str(TRAINED), "pixelops/filters/models"),
    (SITE, "pixelops/runtime/stand_in/site"),
]
# Extras, of up to gigabytes. They are still packed if the program itself imports them.
excludedimports = ["av", "pygame", "torch"]
