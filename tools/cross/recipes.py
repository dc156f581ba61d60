"""The libraries that a cross build links, in the order in which they are built."""

from dataclasses import dataclass
from typing import Literal

MACOS = ("macos-arm64", "macos-x86_64")
DESKTOPS = (*MACOS, "windows")
# These build only the runtime, without codecs.
PHONES = ("arm64-musl", "android")

# Conda's packages of which Ingot uses only the headers, which are the same everywhere.
HEADER_PACKAGES = [
    "cli11",
    "cpp-httplib",
    "flatbuffers",
    "libcurl",
    "libhwy",
    "libvulkan-headers",
    "nlohmann_json",
    "spirv-headers",
    "xxhash",
]


@dataclass(frozen=True)
class Recipe:
    package: str  # Debian's source package
    options: str = ""
    # "plain" compiles `sources` into libNAME.a, with `options` as flags, and copies `headers`.
    method: Literal["cmake", "configure", "plain"] = "cmake"
    folder: str = "."
    name: str = ""
    module: str = ""  # its name for pkg-config, if its build writes no file for that
    sources: str = ""
    headers: str = ""
    header_folder: str = "."
    targets: tuple[str, ...] = DESKTOPS
    patched: bool = True


def off(names: str) -> str:
    return " ".join(f"-D{name}=OFF" for name in names.split())


RECIPES = [
    Recipe(
        "zlib", "-DHAVE_UNISTD_H", "plain",
        name="z", module="zlib", sources="*.c", headers="zlib.h zconf.h", targets=DESKTOPS + PHONES,
    ),
    Recipe(
        "utf8proc", "-DUTF8PROC_STATIC", "plain",
        name="utf8proc", module="libutf8proc", sources="utf8proc.c", headers="utf8proc.h",
        targets=DESKTOPS + PHONES,
    ),
    Recipe(
        "pcre2",
        "-DPCRE2_SUPPORT_JIT=ON -DPCRE2_STATIC_PIC=ON "
        + off("PCRE2_BUILD_TESTS PCRE2_BUILD_PCRE2GREP PCRE2_SUPPORT_LIBZ"),
        targets=DESKTOPS + PHONES,
    ),
    Recipe("yaml-cpp", off("YAML_CPP_BUILD_TESTS YAML_CPP_BUILD_TOOLS YAML_CPP_BUILD_CONTRIB")),
    Recipe("libjpeg-turbo", "-DWITH_JPEG8=ON " + off("ENABLE_SHARED WITH_TURBOJPEG")),
    Recipe("libpng1.6", off("PNG_SHARED PNG_TESTS PNG_TOOLS PNG_FRAMEWORK")),
    Recipe(
        "libwebp",
        off(
            "WEBP_BUILD_ANIM_UTILS WEBP_BUILD_CWEBP WEBP_BUILD_DWEBP WEBP_BUILD_GIF2WEBP WEBP_BUILD_IMG2WEBP "
            "WEBP_BUILD_VWEBP WEBP_BUILD_WEBPINFO WEBP_BUILD_LIBWEBPMUX WEBP_BUILD_WEBPMUX WEBP_BUILD_EXTRAS"
        ),
    ),
    Recipe(
        "libsoxr", off("BUILD_TESTS WITH_OPENMP WITH_LSR_BINDINGS WITH_DEV_TRACE"),
        name="soxr", module="soxr",
    ),
    Recipe("libogg", off("INSTALL_DOCS")),
    Recipe("libvorbis"),
    Recipe(
        "flac",
        off("BUILD_CXXLIBS BUILD_PROGRAMS BUILD_EXAMPLES BUILD_DOCS INSTALL_MANPAGES WITH_FORTIFY_SOURCE"),
    ),
    Recipe("opus", "-DOPUS_DISABLE_INTRINSICS=ON " + off("OPUS_FORTIFY_SOURCE")),
    Recipe("mpg123", "-DHAVE_FPU=1 " + off("BUILD_LIBOUT123 BUILD_PROGRAMS"), folder="ports/cmake"),
    # libsndfile reads MP3 only if it can write it too.
    Recipe(
        "lame", "-DSTDC_HEADERS -DHAVE_STDINT_H -Dieee754_float32_t=float -Iinclude -Ilibmp3lame", "plain",
        name="mp3lame", module="lame", sources="libmp3lame/*.c",
        headers="include/lame.h", header_folder="lame",
    ),
    Recipe("libsndfile", off("BUILD_PROGRAMS BUILD_EXAMPLES ENABLE_CPACK INSTALL_MANPAGES")),
    # The system's own is too old for UTF-8. Debian's patches would make it need libbsd.
    Recipe("libedit", "--disable-examples", "configure", targets=MACOS, patched=False),
    # macOS has its own. This one takes TLS and the trusted certificates from Windows.
    Recipe(
        "curl",
        "-DBUILD_SHARED_LIBS=ON -DHTTP_ONLY=ON -DCURL_USE_SCHANNEL=ON -DENABLE_UNICODE=ON "
        + off(
            "BUILD_CURL_EXE BUILD_EXAMPLES BUILD_LIBCURL_DOCS BUILD_MISC_DOCS ENABLE_CURL_MANUAL "
            "CURL_USE_LIBPSL CURL_USE_LIBSSH2 CURL_ZLIB CURL_BROTLI CURL_ZSTD USE_NGHTTP2 USE_LIBIDN2 "
            "PICKY_COMPILER"
        ),
        targets=("windows",),
    ),
    Recipe("googletest", targets=("windows",)),
]  # fmt: skip
