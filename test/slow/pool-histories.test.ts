import { liveMany } from "../faults/pool-lives";

describe("more random histories of a pool", function () {
  this.timeout(0);

  it("keep every promise, over 75 of them", () => liveMany(75, 1000));
});
