{
  "format": "ipupy codelets",
  "version": 1,
  "contents": [
    {
      "source": "product.cpp",
      "flags": [
        "-D",
        "B=7"
      ],
      "include_dirs": [
        "include"
      ],
      "forced_includes": [],
      "files": {
        "include/a.h": "#define A 6\n",
        "product.cpp": "#include <a.h>\n#include <poplar/Vertex.hpp>\n\nstruct Product : poplar::Vertex {\n  poplar::Output<int> out;\n  void compute() { *out = A * B; }\n};\n"
      }
    }
  ]
}
