# Run as a script: writes OUTPUT, which defines exporter_hash() from SALT and the files that LIST names under ROOT.
# Only relative names and contents count, so the same sources give the same program in any folder.
file(STRINGS ${LIST} names)
set(all "${SALT}")
foreach(name IN LISTS names)
  file(SHA256 ${ROOT}/${name} hash)
  string(APPEND all "\n${name} ${hash}")
endforeach()
string(SHA256 hash "${all}")
file(WRITE ${OUTPUT} "#include \"compiler/exporter_hash.h\"\n\nconst char* ingot::exporter_hash() { return \"${hash}\"; }\n")
