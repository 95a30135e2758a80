// Options as pairs of strings. The call that receives them checks them.
#pragma once

#include "object.hpp"

namespace poplar {

class OptionFlags {
public:
  typedef std::pair<const std::string, std::string> OptionFlag;
  typedef std::initializer_list<OptionFlag> initializer_list;
  typedef std::map<std::string, std::string>::const_iterator iterator;

  OptionFlags() {}
  OptionFlags(initializer_list list) { set(list); }

  void set(StringRef option, StringRef value) { flags[option] = value.cloneAsString(); }
  void set(initializer_list list) {
    for (const OptionFlag &flag : list) flags[flag.first] = flag.second;
  }
  StringRef at(StringRef option) const { return flags.at(option); }
  void clear() { flags.clear(); }
  iterator begin() const { return flags.begin(); }
  iterator end() const { return flags.end(); }
  bool operator==(const OptionFlags &other) const { return flags == other.flags; }
  bool operator!=(const OptionFlags &other) const { return flags != other.flags; }

  ipupy::Texts raw() const {
    ipupy::Texts texts;
    for (const OptionFlag &flag : flags) {
      texts.add(flag.first);
      texts.add(flag.second);
    }
    return texts;
  }

private:
  std::map<std::string, std::string> flags;
};

/// Adds the members of a JSON object to `flags`.
inline void readJSON(StringRef json, OptionFlags &flags) {
  const auto texts = ipupy::Object(ipupy_options_parse(json.raw())).list();
  for (std::size_t i = 0; i < texts.size(); i += 2) flags.set(texts[i].text(), texts[i + 1].text());
}

inline void readJSON(std::istream &stream, OptionFlags &flags) {
  std::ostringstream json;
  json << stream.rdbuf();
  readJSON(json.str(), flags);
}

inline std::ostream &operator<<(std::ostream &stream, const OptionFlags &flags) {
  const char *separator = "";
  stream << '{';
  for (const auto &flag : flags) {
    stream << separator << '"' << flag.first << "\": \"" << flag.second << '"';
    separator = ", ";
  }
  return stream << '}';
}

} // namespace poplar
