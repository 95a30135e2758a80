// Profiles as JSON. Their keys are those of ipupy's saved profiles, and not Poplar's.
#pragma once

#include "object.hpp"

namespace poplar {

class ProfileValue {
public:
  ProfileValue() {}
  explicit ProfileValue(ipupy::Object json) : object(std::move(json)) {}

  ProfileValue operator[](StringRef key) const { return member(key, 0); }
  ProfileValue operator[](const char *key) const { return member(key, 0); }
  template <class T, class = typename std::enable_if<std::is_integral<T>::value>::type>
  ProfileValue operator[](T index) const {
    return member("", std::size_t(index));
  }
  std::size_t size() const { return ipupy::checked(ipupy_json_len(object.raw())); }
  std::string asString() const { return ipupy::Object(ipupy_json_text(object.raw(), false, true)).text(); }
  bool asBool() const { return asString() == "true"; }
  std::int64_t asInt() const { return std::stoll(asString()); }
  std::uint64_t asUint() const { return std::stoull(asString()); }
  double asDouble() const { return std::stod(asString()); }
  std::vector<ProfileValue> asVector() const {
    std::vector<ProfileValue> members;
    for (std::size_t i = 0; i < size(); ++i) members.push_back((*this)[i]);
    return members;
  }
  std::string toJSON(bool isPretty) const {
    return ipupy::Object(ipupy_json_text(object.raw(), isPretty, false)).text();
  }

private:
  ProfileValue member(StringRef key, std::size_t index) const {
    return ProfileValue(ipupy::Object(ipupy_json_member(object.raw(), key.raw(), index)));
  }

  ipupy::Object object;
};

inline void serializeToJSON(std::ostream &out, const ProfileValue &value, bool prettyPrint = false) {
  out << value.toJSON(prettyPrint);
}
inline std::ostream &operator<<(std::ostream &out, const ProfileValue &value) {
  return out << value.toJSON(false);
}

} // namespace poplar
