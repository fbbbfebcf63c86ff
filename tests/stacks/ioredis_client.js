// node ioredis_client.js URL: prints what ioredis, at its defaults, makes of a few replies.
import console from "node:console";
import process from "node:process";

import { Redis } from "ioredis";

const redis = new Redis(process.argv[2]);
const replies = [
  await redis.call("PS.CHECK", "it", "user", "ioredis"),
  await redis.pipeline().call("CL.THROTTLE", "ioredis", 15, 30, 60).ping().exec(),
  await redis.multi().call("CL.THROTTLE", "ioredis", 15, 30, 60, 17).exec(),
];
await redis.quit();
console.log(JSON.stringify(replies));
