#include "engine/formats/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/formats/files.h"

namespace shapeproof {
namespace {

namespace fs = std::filesystem;
using OutputFileTest = FileTest;

TEST_F(OutputFileTest, ReplacesAFileAndKeepsItsMode) {
  fs::permissions(Write("out", "a longer old text"), fs::perms::owner_all);
  ASSERT_TRUE(WriteFileWhole(Path("out"), "new").ok());
  EXPECT_EQ(Contents("out"), "new");
  EXPECT_EQ(fs::status(Path("out")).permissions(), fs::perms::owner_all);
  EXPECT_EQ(std::distance(fs::directory_iterator(Path("")), {}), 1);
}

TEST_F(OutputFileTest, WritesThroughALink) {
  fs::create_symlink("target", Path("link"));
  ASSERT_TRUE(WriteFileWhole(Path("link"), "new").ok());
  EXPECT_TRUE(fs::is_symlink(Path("link")));
  EXPECT_EQ(Contents("target"), "new");
}

TEST_F(OutputFileTest, WritesIntoAPipe) {
  ASSERT_EQ(mkfifo(Path("pipe").c_str(), 0600), 0);
  const int reader = open(Path("pipe").c_str(), O_RDONLY | O_NONBLOCK);
  ASSERT_TRUE(WriteFileWhole(Path("pipe"), "new").ok());
  std::string received(3, ' ');
  EXPECT_EQ(read(reader, received.data(), received.size()), 3);
  close(reader);
  EXPECT_EQ(received, "new");
  EXPECT_TRUE(fs::is_fifo(Path("pipe")));
}

TEST_F(OutputFileTest, AddsToARedirectedStandardOutput) {
  testing::internal::CaptureStdout();
  const bool written =
      WriteFileWhole("/dev/stdout", "one ").ok() && WriteFileWhole("/dev/stdout", "two").ok();
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "one two");
  EXPECT_TRUE(written);
}

TEST_F(OutputFileTest, NamesThePathAndTheCause) {
  EXPECT_THAT(ErrorOf(WriteFileWhole(Path("absent/out"), "")),
              testing::HasSubstr("absent/out: cannot write the file: No such file"));
  EXPECT_THAT(ErrorOf(WriteFileWhole(Path(""), "")), testing::HasSubstr("Is a directory"));
}

}  // namespace
}  // namespace shapeproof
