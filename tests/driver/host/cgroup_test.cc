#include "driver/host/cgroup.h"

#include "proto/base/text.h"
#include "tests/support/files.h"

namespace accelstat {
namespace {

const std::string kContainerId(64, 'a');
constexpr char kPodSlice[] = "kubepods-pod11111111_2222_3333_4444_555555555555.slice";
constexpr char kPodJob[] = "pod:11111111-2222-3333-4444-555555555555";
constexpr char kUserManager[] = "0::/user.slice/user-1000.slice/user@1000.service";

TEST(Cgroups, RealLinesGiveTheJobsOfTheirTable) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::map<std::string_view, std::string> kinds = {
      {"slurm", "slurm:"},      {"sluid", "slurm:"},      {"pod", "pod:"}, {"unit", "unit:"},
      {"docker", "container:"}, {"podman", "container:"}, {"none", ""}};
  const std::string table = Slurp(SharedPath("devices/cgroups.tsv"));
  int rows = 0;
  for (const std::string_view line : Split(table, '\n')) {
    const std::vector<std::string_view> cells = Split(line, '\t');
    if (cells.size() < 2 || cells[0] == "line") continue;
    // The table's first KEY=VALUE is the job.
    const std::vector<std::string_view> job = Split(Split(cells[1], ' ')[0], '=');
    EXPECT_EQ(JobOfCgroups(cells[0]).name,
              kinds.at(job[0]) + std::string(job.size() > 1 ? job[1] : ""))
        << cells[0];
    ++rows;
  }
  EXPECT_GE(rows, 25);
}

TEST(Cgroups, AJobInAnyHierarchyWinsOverASession) {
  EXPECT_EQ(JobOfCgroups("10:blkio:/\n"
                         "5:name=systemd:/user.slice/user-7.slice/session-3.scope\n"
                         "2:freezer:/slurm_node4/uid_7/job_42/step_0\n")
                .name,
            "slurm:42");
}

TEST(Cgroups, ANameInsideAnotherUnitIsTheUsersOwn) {
  const std::string mine = "0::/user.slice/user-7.slice/user@7.service";
  for (const std::string& line :
       {mine + "/app.slice/app-diary-41.scope", mine + "/libpod-" + std::string(64, 'a') + ".scope",
        std::string("0::/system.slice/delegated.service/secret.scope")}) {
    EXPECT_TRUE(JobOfCgroups(line).named_by_user) << line;
  }
  for (const std::string& line : {mine, std::string("0::/system.slice/infer.service"),
                                  std::string("0::/system.slice/slurmstepd.scope/job_1/step_0")}) {
    EXPECT_FALSE(JobOfCgroups(line).named_by_user) << line;
  }
}

TEST(Cgroups, FormsOfEachKind) {
  const std::string hash(32, 'b');
  const std::map<std::string, std::string> jobs = {
      {"0::/system.slice/node4_slurmstepd.scope/job_42/step_batch", "slurm:42"},
      {"0::/system.slice/slurmstepd.scope/system", "unit:slurmstepd.scope"},
      {fmt::format("0::/{}/system.slice/slurmstepd.scope/job_42", kPodSlice), "slurm:42"},
      {fmt::format("0::/kubepods/burstable/pod{}/{}", hash, kContainerId), "pod:" + hash},
      {"3:cpu:/docker/" + kContainerId, "container:" + kContainerId},
      {"0::/system.slice/train.service (deleted)", "unit:train.service"},
      {"0::/../../system.slice/train.service/worker", "unit:train.service"},
      {"0::/job_42", ""},
      {"0::/kubepods/pod123", ""},
      {"0::/docker/abc", ""},
      {"no colons", ""},
      {"", ""}};
  for (const auto& [line, job] : jobs) EXPECT_EQ(JobOfCgroups(line).name, job) << line;
}

TEST(Cgroups, AUserCannotPoseAsAJobOrPod) {
  const std::string mine = kUserManager;
  EXPECT_EQ(JobOfCgroups(mine + "/slurmstepd.scope/job_42").name, "unit:slurmstepd.scope");
  EXPECT_EQ(JobOfCgroups(mine + "/slurm/uid_0/job_42").name, "unit:user@1000.service");
  EXPECT_EQ(JobOfCgroups(mine + "/" + kPodSlice).name, "unit:user@1000.service");
  EXPECT_EQ(JobOfCgroups(mine + "/a:b:/slurm/uid_0/job_42").name, "unit:user@1000.service");
  EXPECT_EQ(JobOfCgroups("0::/slurmstepd.scope/job_1/step_0/slurmstepd.scope/job_2").name,
            "slurm:1");
  EXPECT_EQ(
      JobOfCgroups(fmt::format("0::/{}/kubepods/pod{}", kPodSlice, std::string(32, 'c'))).name,
      kPodJob);
}

}  // namespace
}  // namespace accelstat
