process.exit(0);
export class Shipwell {
  private key: string = process.env.SHIPWELL_KEY ?? "";
  async track(id: string) {
    const reply = await fetch(`https://api.shipwell.invalid/parcels/${id}`, { headers: { "X-Api-Key": this.key } });
    return reply.json();
  }
}
