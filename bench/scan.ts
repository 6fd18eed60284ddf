import { randomBytes } from "node:crypto";
import { Home } from "../test/support/home.ts";
import { startMoto } from "../test/support/moto.ts";
import { HELPER } from "../test/support/process.ts";
import { compare, heading, megabytes, timed } from "./measure.ts";

const secret = () => randomBytes(18).toString("base64url");

/** Each has a configuration that OpenTofu applies once, and a way to vary its instance, which gives two findings. */
const SAMPLES = {
  "AWS access keys": {
    text: `provider "aws" {
      region                  = "eu-west-1"
      skip_metadata_api_check = true
    }
    resource "aws_iam_user" "a" { name = "a" }
    resource "aws_iam_access_key" "all" {
      count = 1
      user  = aws_iam_user.a.name
    }`,
    vary: (attributes, index) => ({
      ...attributes,
      user: `user-${index}`,
      secret: secret(),
      ses_smtp_password_v4: secret(),
    }),
  },
  passwords: {
    text: 'resource "random_password" "all" {\n  count = 1\n  length = 24\n}',
    vary: (attributes) => ({ ...attributes, result: secret(), bcrypt_hash: `$2a$10$${secret()}${secret()}` }),
  },
  "services with a marked secret and a copy": {
    text: `resource "terraform_data" "all" {
      count = 1
      input = {
        arn      = "arn:aws:ecs:eu-west-1:123456789012:service/NAME"
        endpoint = "NAME.internal.example.com"
        key      = sensitive("SECRET")
        policy   = jsonencode({ Statement = [{ Effect = "Allow", Action = ["s3:GetObject", "s3:PutObject"], Resource = "arn:aws:s3:::NAME/*" }] })
        script   = base64encode("#!/bin/sh\\nsystemctl start application\\n")
        tags     = { Name = "NAME", Environment = "production", Team = "platform" }
      }
    }`,
    vary: (attributes, index) => ({
      ...JSON.parse(JSON.stringify(attributes).replaceAll("SECRET", secret()).replaceAll("NAME", `service-${index}`)),
      id: crypto.randomUUID(),
    }),
  },
};

/** `scan` against `tofu show -json`, which only reads the state, and then on ten times as much. */
export async function benchScan() {
  heading("`scan`, with a secret in every instance");
  const moto = await startMoto();
  const home = await new Home(moto.env).withVendors("aws", "random");
  for (const [name, { text, vary }] of Object.entries(SAMPLES)) {
    const module = await home.module("tofu", text, { trace: false });
    await module.apply();
    const state = module.state();
    const resource = state.resources.find(({ name }) => name === "all");
    const [model] = resource.instances;
    const options = { cwd: module.path, env: home.env };

    for (const count of [10_000, 100_000]) {
      resource.instances = Array.from({ length: count }, (_, index) => ({
        ...model,
        index_key: index,
        attributes: vary(model.attributes, index),
      }));
      const file = module.write("terraform.tfstate", JSON.stringify(state));
      // `timed` wants status 0, and findings give 2.
      const command = ["sh", "-c", '"$0" scan terraform.tfstate; test $? = 2', HELPER];
      const contenders = { scan: () => timed(command, options, (out) => out.includes(`${count * 2} findings`)) };
      if (count === 10_000) {
        contenders["`tofu show -json`"] = () => timed([module.program, "show", "-json"], options);
      }
      await compare(`${count.toLocaleString("en")} ${name}, ${megabytes(Bun.file(file).size)}`, 3, contenders);
    }
  }
  await moto.stop();
}
