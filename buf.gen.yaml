version: v2
clean: true
inputs:
  - directory: proto
plugins:
  - local: [bun, --bun, node_modules/@bufbuild/protoc-gen-es/bin/protoc-gen-es]
    out: src/provider/plugin/gen
    opt: [target=ts, import_extension=ts]
