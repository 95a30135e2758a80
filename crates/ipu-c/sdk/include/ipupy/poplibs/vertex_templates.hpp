// The names of vertices that are templates.
#pragma once

#include "../poplar.hpp"

namespace poputil {

/// Spells a template argument. A program can specialise it for a type of its own.
template <class T> struct VertexTemplateToString {
  static std::string to_string(const T &value) { return std::to_string(value); }
};

} // namespace poputil

namespace ipupy {

template <class T> std::string templateArgument(const T &value) {
  return poputil::VertexTemplateToString<T>::to_string(value);
}
inline std::string templateArgument(const std::string &text) { return text; }
inline std::string templateArgument(poplar::StringRef text) { return text; }
inline std::string templateArgument(const char *text) { return text; }
inline std::string templateArgument(const poplar::Type &type) { return type.toString(); }
inline std::string templateArgument(bool truth) { return truth ? "true" : "false"; }

} // namespace ipupy

namespace poputil {

/// `templateVertex("Scale", FLOAT, 4, true)` is "Scale<float,4,true>".
template <class... Args> std::string templateVertex(const std::string &name, const Args &...args) {
  std::string list;
  for (const std::string &argument : std::initializer_list<std::string>{ipupy::templateArgument(args)...})
    list += (list.empty() ? "<" : ",") + argument;
  return list.empty() ? name : name + list + ">";
}

} // namespace poputil
