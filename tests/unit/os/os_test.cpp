// What every system's folder must do, through the portable headers alone.
#include <gtest/gtest.h>

#include <array>
#include <cstring>

#include "os/library.h"
#include "os/machine.h"
#include "os/mapping.h"
#include "os/memory.h"
#include "os/network.h"
#include "os/process.h"

namespace ingot::os {
namespace {

std::string rest_of(const File& file) {
  std::string text;
  std::array<char, 3> piece{};
  while (const size_t count = file.read(piece)) text.append(piece.data(), count);
  return text;
}

class Files : public testing::Test {
 public:
  Files() { std::filesystem::create_directories(folder); }
  ~Files() override { std::filesystem::remove_all(folder); }

  Path folder = Path(testing::TempDir()) / ("ingot-os-test-" + std::to_string(process_id()));
  Path path = folder / "file";
};

TEST_F(Files, ARefusalCarriesItsCause) {
  const auto cause = [&](File::Mode mode) {
    try {
      const File file(path, mode);
      return std::error_code();
    } catch (const std::system_error& error) {
      return error.code();
    }
  };
  EXPECT_EQ(cause(File::Mode::kRead), std::errc::no_such_file_or_directory);
  EXPECT_FALSE(cause(File::Mode::kCreate));
  EXPECT_EQ(cause(File::Mode::kCreate), std::errc::file_exists);
}

TEST_F(Files, UpdatingKeepsWhatIsThere) {
  File(path, File::Mode::kUpdate).write_at(0, "one");
  const File file(path, File::Mode::kUpdate);
  file.write_at(3, " two");
  EXPECT_EQ(rest_of(file), "one two");
  EXPECT_EQ(rest_of(file.from_start()), "one two");
  file.truncate();
  EXPECT_EQ(file.status().size, 0);
}

TEST_F(Files, ALockLastsUntilItsFileCloses) {
  File holder(path, File::Mode::kUpdate);
  const File other(path, File::Mode::kProbe);
  holder.lock();
  EXPECT_EQ(other.try_lock_shared(), File::Lock::kBusy);
  holder = {};
  EXPECT_EQ(other.try_lock_shared(), File::Lock::kTaken);
}

TEST_F(Files, AMappingOutlivesTheReplacementOfItsFile) {
  File(path, File::Mode::kCreate).write_at(0, "old");
  const Mapping mapping(File(path, File::Mode::kRead), 3);
  File(folder / "new", File::Mode::kCreate).write_at(0, "new");
  replace_file(folder / "new", path);
  EXPECT_EQ(std::memcmp(mapping.bytes().data(), "old", 3), 0);
  EXPECT_EQ(rest_of(File(path, File::Mode::kRead)), "new");
}

TEST_F(Files, AGuardTurnsLostPagesIntoZeros) {
  const File file(path, File::Mode::kUpdate);
  file.write_at(0, std::string(100'000, 'x'));
  const Mapping mapping(file, 100'000);
  const MappingGuard guard(mapping.bytes());
  EXPECT_FALSE(guard.lost_pages());
  file.truncate();
  EXPECT_EQ(mapping.bytes().back(), std::byte{0});
  EXPECT_TRUE(guard.lost_pages());
}

TEST(Process, ReadsAFileAndWritesAPipeAndALog) {
  const File input = File::temporary();
  input.write_at(0, "through");
  const auto child = Process::start({"sh", "-c", "cat; echo aside >&2; exit 3"}, input, File::temporary());
  EXPECT_EQ(rest_of(child->take_output()), "through");
  EXPECT_EQ(child->wait(), 3);
  EXPECT_EQ(rest_of(child->log()), "aside\n");
  EXPECT_EQ(Process::start({"ingot-has-no-such-program"}, input, File::temporary()), nullptr);
}

TEST(Library, IsFoundByItsNameAndVersion) {
  const Library zlib("z", 1);
  EXPECT_EQ(*zlib.find<const char* (*)()>("zlibVersion")(), '1');
  EXPECT_THROW(zlib.find<void*>("no_such_function"), LibraryError);
  EXPECT_THROW(Library("z", 99), LibraryError);
}

TEST(Machine, HasCoresAndMemory) {
  EXPECT_GE(physical_cores(), 1);
  EXPECT_LE(physical_cores(), available_cores());
  EXPECT_GT(available_memory(), page_size());
  EXPECT_EQ(allocate_pages(SIZE_MAX / 2), nullptr);
}

TEST(Network, TellsAddressesFromNames) {
  EXPECT_TRUE(is_ip_address("127.0.0.1") && is_ip_address("::1"));
  EXPECT_FALSE(is_ip_address("127.0.0.1.example"));
}

}  // namespace
}  // namespace ingot::os
